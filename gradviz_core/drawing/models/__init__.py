"""The model picture, which shows what the code computes."""
