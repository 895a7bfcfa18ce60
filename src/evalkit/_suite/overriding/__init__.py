"""The governed way past a failed gate."""
