"""The rules that parse what a stranded driver says."""
