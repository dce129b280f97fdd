"""Publishing to the Hugging Face Hub: datasets, Spaces, metric modules and eval results."""
