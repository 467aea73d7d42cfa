"""Results as web pages: self-contained files, and the parts that the dashboard shares."""
