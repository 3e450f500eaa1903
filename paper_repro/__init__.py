"""Each checkable statement of the two papers, as a named claim with its evidence."""

from paper_repro.reproduction import Reproduction, get_declared_claims, reproduce

__all__ = ["Reproduction", "get_declared_claims", "reproduce"]
