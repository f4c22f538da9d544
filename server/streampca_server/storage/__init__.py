"""The store: tables, checksummed records and transactions. It knows nothing of PCA."""
