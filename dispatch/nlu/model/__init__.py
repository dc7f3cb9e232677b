"""The learned reader of turns. docs/understanding.md is its model card."""
