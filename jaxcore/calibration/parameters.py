"""What the parameters of the public calibration functions mean."""

from jaxcore.docstrings import explaining

explained = explaining(
    {
        "labels": "Each row's true class, from 0 to k − 1.",
        "logits": "An (n, k) array, with a row for each example.",
        "temperature": "What the logits are divided by.",
        "num_bins": "How many bins of probability there are.",
        "reading": 'Which probabilities are binned: "top-label" or "all-class".',
        "binning": 'Whether the bins have equal "width" or equal "mass".',
        "level": "The interval's confidence.",
        "resamples": "How many bootstrap samples are drawn.",
        "seed": "Decides those samples.",
        "max_iter": "The most steps that the search may take.",
        "plot_save_path": "A file to save the figure in.",
        "fig_name": "A file to save the figure in.",
        "ax": "Matplotlib axes to draw on, in place of a new figure.",
        "bins": "Each bin's right edge.",
        "bin_accs": "Each bin's accuracy.",
        "title": "The figure's title.",
        "ece": "An ECE to print on the figure, as a share of 1.",
        "mce": "An MCE to print on it, likewise.",
        "nll": "An NLL to print on it.",
        "ideal": "Each bin's mean confidence, which ECE compares with. By default its middle is drawn.",
    }
)
