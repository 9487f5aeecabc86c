"""The zero-shot method: feature synthesis, evidence and calibration."""
