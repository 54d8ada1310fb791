"""NaVQA: the questions that the authors of ReMEmbR wrote about drives across a campus."""
