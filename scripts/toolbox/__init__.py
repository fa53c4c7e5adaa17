"""Installs the development tools into a cache, without root. Needs only the standard library."""
