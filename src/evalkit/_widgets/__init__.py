"""The labelling and audit screens."""

from evalkit._widgets.opening import audit_screen, labelling_screen

__all__ = ["audit_screen", "labelling_screen"]
