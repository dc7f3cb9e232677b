"""Delivery of jobs to the company's system."""
