"""One adapter per wire protocol or runtime."""
