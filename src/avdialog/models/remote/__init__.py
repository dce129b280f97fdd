"""What all models behind HTTP share: request bodies, pacing, retries and cost."""
