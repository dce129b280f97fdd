"""A spoken conversation between the model and a scripted or simulated user."""
