"""Pictures that several families share. matplotlib is imported only when one is drawn."""
