"""What to read, and how."""

import click

from jaxcore.commands.flags import PATH, choice, together

skip_unreadable = click.option(
    "--skip-unreadable", is_flag=True, help="List unreadable images, and go on without them."
)
kind = click.option(
    "--kind",
    type=choice("auto", "logits", "probabilities"),
    default="auto",
    help="What the outputs are, where that cannot be told from their values.",
)
outputs = together(
    click.option(
        "--outputs", metavar="COLUMNS", help="The outputs' columns or array: a,b,c or 'prob_*' or a:c."
    ),
    kind,
)
tables = together(
    click.option("--label-column", metavar="COLUMN", help="The true labels' column, by heading or position."),
    click.option("--name-column", metavar="COLUMN", help="The column that names each row, or 'none'."),
    click.option("--encoding", help="The encoding of text files that are not UTF-8, such as cp1252."),
)

labelled_images = together(
    click.option(
        "--labels",
        type=PATH,
        help="A table of file and label, a list, class folders, or the ImageNet devkit.",
    ),
    click.option(
        "--test", type=PATH, help="Your own test set, of the same kind as SOURCE, in place of a split."
    ),
    click.option("--test-labels", type=PATH, help="Like --labels, for --test."),
    click.option("--class-names", type=PATH, help="The classes' names, one a line, in order."),
    click.option(
        "--classes",
        type=choice("auto", "imagenet", "own"),
        help="Use the model's ImageNet outputs, or train a head for your own classes.",
    ),
    click.option(
        "--label-base", type=click.IntRange(0, 1), help="Whether integer labels count from 0 or from 1."
    ),
    tables,
    skip_unreadable,
    click.option(
        "--keep-copies", is_flag=True, help="Do not look for copies, as for a benchmark's fixed split."
    ),
)

any_source = together(
    click.argument("paths", metavar="SOURCE...", type=PATH, nargs=-1, required=True),
    labelled_images,
    click.option("--store", type=PATH, help="Where to keep the logits of images."),
    click.option("--images", type=PATH, help="Where to find the pictures that the rows name."),
    click.option(
        "--trained-on", type=PATH, help="The model's training data. Whatever copies it is set aside."
    ),
    click.option(
        "--corrections", type=PATH, help="A table of names and new labels, as the Fix page saves it."
    ),
    outputs,
    click.option(
        "--only-present-classes",
        is_flag=True,
        help="Drop the outputs of classes with no example.",
    ),
)

# For the inputs of a saved predictor.
new_inputs = together(outputs, tables, skip_unreadable)
