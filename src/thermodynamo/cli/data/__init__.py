"""The commands that move items: `export`, `import` and `recover`."""
