"""The gate benchmark."""
