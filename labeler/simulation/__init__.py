"""The half of `simulate` that needs no machine learning: the scratch copy, and the plot."""
