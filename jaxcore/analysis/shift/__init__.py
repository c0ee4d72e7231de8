"""What happens to a study's predictors on shifted examples, and under its repairs."""
