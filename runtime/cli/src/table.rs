//! Columns that line up in a terminal, where a Chinese character takes two cells.

use unicode_width::UnicodeWidthStr;

/// The rows as lines. Each cell becomes one line of text.
pub fn render<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let one_line = |cell: String| {
        let words = cell.split(|c: char| c.is_ascii_whitespace() || c.is_control());
        words
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(one_line)).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].width())
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn wide_and_combining_characters_line_up() {
        let rows =
            [["天气", "a"], ["cafe\u{301}", "b"], ["x\ny", "c"]].map(|row| row.map(String::from));
        assert_eq!(super::render(rows), "天气  a\ncafe\u{301}  b\nx y   c\n");
    }
}
