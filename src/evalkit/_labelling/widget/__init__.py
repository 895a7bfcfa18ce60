"""The labelling and audit screens."""

from evalkit._labelling.widget.pickers import audit_screen, labelling_screen

__all__ = ["audit_screen", "labelling_screen"]
