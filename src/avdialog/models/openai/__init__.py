"""`openai:NAME`: any server with OpenAI's chat completions."""
