"""What is wrong, or worth knowing. A check is one function that yields findings; `checks` lists them all."""
