"""Suites: does my agent still do what it should?"""
