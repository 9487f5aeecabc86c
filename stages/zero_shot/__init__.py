"""The zero-shot method: synthesis, the classifier, pseudo-labels, and the fusion of evidence."""
