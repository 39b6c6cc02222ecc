//! `NUMERIC` in binary: a count, a weight, a sign and a scale, and then digits of base 10,000.

use super::wire::take;

const NEGATIVE: u16 = 0x4000;
const SPECIAL: [(u16, &str); 3] = [(0xC000, "NaN"), (0xD000, "Infinity"), (0xF000, "-Infinity")];
const MAX_SCALE: usize = 0x3FFF;

pub(super) fn decode(mut bytes: &[u8]) -> Option<String> {
    let mut next = || take(&mut bytes).map(u16::from_be_bytes);
    let (_count, weight, sign, scale) = (
        next()?,
        i32::from(next()? as i16),
        next()?,
        usize::from(next()?),
    );
    if let Some((_, special)) = SPECIAL.iter().find(|(code, _)| *code == sign) {
        return Some((*special).to_owned());
    }
    let digits = bytes.as_chunks().0;
    let digit = |power: i32| {
        usize::try_from(weight - power)
            .ok()
            .and_then(|at| digits.get(at))
            .map_or(0, |pair| u16::from_be_bytes(*pair))
    };
    // The decimal digit that stands for this power of ten.
    let figure = |power: i32| {
        let unit = [1, 10, 100, 1000][power.rem_euclid(4) as usize];
        char::from(b'0' + (digit(power.div_euclid(4)) / unit % 10) as u8)
    };
    let highest = (0..(weight + 1) * 4)
        .rfind(|power| figure(*power) != '0')
        .unwrap_or(0);
    let mut text = String::with_capacity(highest as usize + scale + 3);
    if sign == NEGATIVE {
        text.push('-');
    }
    text.extend((0..=highest).rev().map(figure));
    if scale > 0 {
        text.push('.');
        text.extend((1..=scale as i32).map(|place| figure(-place)));
    }
    Some(text)
}

/// `text` is a canonical decimal. `None` if it has more digits than PostgreSQL takes.
pub(super) fn encode(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let mut put = |words: &[u16]| out.extend(words.iter().flat_map(|word| word.to_be_bytes()));
    if let Some((code, _)) = SPECIAL.iter().find(|(_, special)| *special == text) {
        put(&[0, 0, *code, 0]);
        return Some(());
    }
    let (sign, text) = text
        .strip_prefix('-')
        .map_or((0, text), |rest| (NEGATIVE, rest));
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let weight = i16::try_from(whole.len().div_ceil(4) - 1)
        .ok()
        .filter(|_| fraction.len() <= MAX_SCALE)?;
    let number = |digits: &[u8]| {
        digits
            .iter()
            .fold(0, |number, digit| number * 10 + u16::from(digit - b'0'))
    };
    let before = whole.as_bytes().rchunks(4).rev().map(number);
    let after = fraction
        .as_bytes()
        .chunks(4)
        .map(|digits| number(digits) * 10u16.pow(4 - digits.len() as u32));
    let digits: Vec<_> = before.chain(after).collect();
    put(&[
        digits.len() as u16,
        weight as u16,
        sign,
        fraction.len() as u16,
    ]);
    put(&digits);
    Some(())
}
