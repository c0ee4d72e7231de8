"""Results, given as plain values, as text, Markdown, HTML, JSON, LaTeX or a plot. Names stay text in each."""
