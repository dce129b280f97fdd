"""Models behind a WebSocket: `realtime:` and `gemini-live:`."""
