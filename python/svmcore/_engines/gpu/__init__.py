"""The kernel solver's rounds on a GPU."""
