"""Local models, run through the chat templates of transformers."""
