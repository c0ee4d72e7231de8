"""`python -m jaxcore` is the `conformal-lens` command."""

from jaxcore.cli import main

if __name__ == "__main__":
    main(prog_name="conformal-lens")
