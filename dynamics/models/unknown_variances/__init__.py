"""Gaussian arms whose variances the alternatives may change too."""
