"""Code shared by all models served over HTTP: request bodies, rate limiting, retries and cost."""
