"""Serving Gradio pages, and the code and static files that the pages share."""
