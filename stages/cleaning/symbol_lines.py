from shardrun.api import Doc, Edit, Finding, Step, option


class symbol_lines(Step):
    """Remove lines that hold only the given symbols and blanks, such as an empty table row."""

    symbols: str = option("|", "The characters of such a line.")

    edits = (Edit("symbol_lines", "Lines with nothing but those symbols."),)

    def measure(self, doc: Doc) -> Finding:
        if "symbol_lines" in self.off or not any(symbol in doc.text for symbol in self.symbols):
            return Finding()
        lines, symbols_and_blanks = doc.text.split("\n"), f"{self.symbols} \t\r"
        kept = [line for line in lines if line.strip(symbols_and_blanks) or not line.strip()]
        if len(kept) == len(lines):
            return Finding()
        text = "\n".join(kept)
        return Finding(text=text, edits={"symbol_lines": (len(lines) - len(kept), len(doc.text) - len(text))})
