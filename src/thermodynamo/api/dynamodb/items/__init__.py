"""Reading and writing items: singly, in batches, in transactions, and by Query and Scan."""
