"""`gemini:NAME`: Google's generateContent."""
