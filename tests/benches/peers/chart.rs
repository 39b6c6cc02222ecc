//! The ratios as bars on a logarithmic scale.

use std::fmt::Write;

use crate::ratio::{Ratio, Target, rounded};

const ROW: usize = 24;
/// Where "the same as the peer" is, and how far a factor of ten is from it.
const EVEN: f64 = 560.0;
const DECADE: f64 = 110.0;

/// Longer is better in every row: a cost is shown as the peer's divided by ours.
pub fn svg(ratios: &[Ratio]) -> String {
    let rows = ratios.iter().filter_map(|ratio| match ratio.target {
        _ if ratio.peer.contains("1,000 tools") => None,
        Target::AtLeast(least) => Some((ratio, ratio.value(), least)),
        Target::AtMost(most) => Some((ratio, ratio.value().recip(), most.recip())),
        Target::None => None,
    });
    let rows: Vec<_> = rows.collect();
    let (height, x) = (rows.len() * ROW + 64, |factor: f64| EVEN + factor.log10() * DECADE);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 930 {height}\" font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"930\" height=\"{height}\" fill=\"white\"/>\n\
         <text x=\"10\" y=\"20\" font-weight=\"bold\">Times better than the peer (the black mark is the target)</text>\n"
    );
    for factor in [1.0, 10.0, 100.0, 1000.0] {
        let (x, bottom) = (x(factor), height - 24);
        let _ = writeln!(svg, "<path d=\"M{x:.0} 32V{bottom}\" stroke=\"#ccc\"/>");
        let _ =
            writeln!(svg, "<text x=\"{x:.0}\" y=\"{}\" text-anchor=\"middle\">{factor}×</text>", height - 8);
    }
    for (index, (ratio, factor, target)) in rows.into_iter().enumerate() {
        let (top, end) = (36 + index * ROW, x(factor));
        let colour = if ratio.holds() == Some(true) { "#2a7ab0" } else { "#d9822b" };
        let label = format!("{}, beside {}", ratio.work, ratio.peer).replace('`', "");
        let (left, width, line) = (end.min(EVEN), (end - EVEN).abs().max(1.0), top + 13);
        let _ = writeln!(
            svg,
            "<text x=\"10\" y=\"{line}\">{label}</text>\
             <rect x=\"{left:.0}\" y=\"{top}\" width=\"{width:.0}\" height=\"16\" fill=\"{colour}\"/>\
             <path d=\"M{:.0} {}v20\" stroke=\"black\" stroke-width=\"2\"/><text x=\"{:.0}\" y=\"{line}\">{}×</text>",
            x(target),
            top - 2,
            end.max(EVEN).max(x(target)) + 6.0,
            rounded(factor),
        );
    }
    svg + "</svg>\n"
}
