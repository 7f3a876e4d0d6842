"""Results as data. Text, HTML and plots only render them."""
