"""What an import reads of Kueue and MultiKueue."""
