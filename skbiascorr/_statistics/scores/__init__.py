"""What is learnt about a classifier's probabilities."""
