"""What is wrong with a design: rules find problems, `fixes` forecasts, and `wording` words."""
