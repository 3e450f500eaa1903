"""Certificates that a program can check without fwsp, and the source of that program."""

from verification.certificates.certifying import Certificate, certify_game

__all__ = ["Certificate", "certify_game"]
