"""Files that hold texts with their translations: tables, translation memories, catalogues."""
