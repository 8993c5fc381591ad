//! Reads MessagePack one token at a time, without building or trusting anything.

use rmp::Marker;

pub enum Token<'a> {
    Nil,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(&'a [u8]),
    Binary(&'a [u8]),
    /// Followed by this many values.
    Array(usize),
    /// Followed by this many pairs.
    Map(usize),
    Extension(i8, &'a [u8]),
}

fn unsigned(input: &mut &[u8], width: usize) -> Option<u64> {
    Some(input.split_off(..width)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

fn signed(input: &mut &[u8], width: usize) -> Option<i128> {
    let unused = 64 - 8 * width;
    Some((((unsigned(input, width)? << unused) as i64) >> unused).into())
}

fn counted<'a>(input: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = unsigned(input, width)? as usize;
    input.split_off(..length)
}

fn extension<'a>(input: &mut &'a [u8], length: u64) -> Option<Token<'a>> {
    Some(Token::Extension(*input.split_off_first()? as i8, input.split_off(..length as usize)?))
}

pub fn take_token<'a>(input: &mut &'a [u8]) -> Option<Token<'a>> {
    let byte = *input.split_off_first()?;
    // Within a family of markers, each next one doubles the width.
    let width = |first: Marker, narrowest: usize| narrowest << (byte - first.to_u8());
    Some(match Marker::from_u8(byte) {
        Marker::Null => Token::Nil,
        Marker::True => Token::Bool(true),
        Marker::False => Token::Bool(false),
        Marker::FixPos(number) => Token::Integer(number.into()),
        Marker::FixNeg(number) => Token::Integer(number.into()),
        Marker::U8 | Marker::U16 | Marker::U32 | Marker::U64 => {
            Token::Integer(unsigned(input, width(Marker::U8, 1))?.into())
        }
        Marker::I8 | Marker::I16 | Marker::I32 | Marker::I64 => Token::Integer(signed(input, width(Marker::I8, 1))?),
        Marker::F32 => Token::Float(f32::from_bits(unsigned(input, 4)? as u32).into()),
        Marker::F64 => Token::Float(f64::from_bits(unsigned(input, 8)?)),
        Marker::FixStr(length) => Token::Text(input.split_off(..length.into())?),
        Marker::Str8 | Marker::Str16 | Marker::Str32 => Token::Text(counted(input, width(Marker::Str8, 1))?),
        Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => Token::Binary(counted(input, width(Marker::Bin8, 1))?),
        Marker::FixArray(count) => Token::Array(count.into()),
        Marker::Array16 | Marker::Array32 => Token::Array(unsigned(input, width(Marker::Array16, 2))? as usize),
        Marker::FixMap(count) => Token::Map(count.into()),
        Marker::Map16 | Marker::Map32 => Token::Map(unsigned(input, width(Marker::Map16, 2))? as usize),
        Marker::FixExt1 | Marker::FixExt2 | Marker::FixExt4 | Marker::FixExt8 | Marker::FixExt16 => {
            extension(input, width(Marker::FixExt1, 1) as u64)?
        }
        Marker::Ext8 | Marker::Ext16 | Marker::Ext32 => {
            let length = unsigned(input, width(Marker::Ext8, 1))?;
            extension(input, length)?
        }
        Marker::Reserved => return None,
    })
}

/// The bytes of the next whole value. It does not recurse, so any nesting is safe.
pub fn take_value<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    take_measured_value(input).map(|(value, _)| value)
}

/// Like [`take_value`], with the length of the longest array or map in it.
pub(crate) fn take_measured_value<'a>(input: &mut &'a [u8]) -> Option<(&'a [u8], usize)> {
    let start = *input;
    let (mut remaining, mut longest) = (1_usize, 0);
    while remaining > 0 {
        let (count, values_each) = match take_token(input)? {
            Token::Array(count) => (count, 1),
            Token::Map(count) => (count, 2),
            _ => (0, 0),
        };
        longest = longest.max(count);
        remaining = remaining.checked_add(count.checked_mul(values_each)?)? - 1;
    }
    Some((&start[..start.len() - input.len()], longest))
}

/// The length of the array that `input` starts with, and the bytes of its items.
pub fn array_header(mut input: &[u8]) -> Option<(usize, &[u8])> {
    match take_token(&mut input)? {
        Token::Array(count) => Some((count, input)),
        _ => None,
    }
}
