"""Compiled moves that any sweep may call. They take arrays, and know no model."""
