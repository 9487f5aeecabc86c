"""The paper's feature synthesis: a decoder that makes features from class vectors."""
