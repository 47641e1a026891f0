//! Finds the values that a chart generates, by comparing two renderings of it.

use std::{collections::BTreeSet, ops::RangeInclusive};

use jiff::Timestamp;
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::object::{
    Fields,
    release::{
        generated::{self, Field, Generated, Lifetime},
        pieces,
    },
};

/// Two random values can share a few characters by chance. A shorter common run does not separate them.
const SHORTEST_FIXED_TEXT: usize = 7;
const SHORTEST_CHECKSUM: usize = 32;
/// bcrypt reads no more of a password than this.
const LONGEST_PASSWORD: usize = 72;

/// `seconds` is the Unix time during which the chart was rendered.
pub fn find(first: &[Value], second: &[Value], seconds: &RangeInclusive<i64>) -> Vec<Generated> {
    let mut found = BTreeSet::new();
    for (index, object) in first.iter().enumerate() {
        let is_same = |other: &&Value| {
            (other.kind(), other.namespace(), other.name())
                == (object.kind(), object.namespace(), object.name())
        };
        let other = second.get(index).filter(is_same).or_else(|| second.iter().find(is_same));
        for field in generated::fields(object, other.or(second.get(index)).unwrap_or(&Value::Null)) {
            let parts = in_field(&field, seconds).into_iter();
            found.extend(parts.map(|(text, lifetime)| Generated { key: field.key.into(), text, lifetime }));
        }
    }
    let all = Vec::from_iter(found);
    all.iter().map(|one| Generated { lifetime: lifetime_among(one, &all), ..one.clone() }).collect()
}

fn in_field(field: &Field, seconds: &RangeInclusive<i64>) -> Vec<(String, Lifetime)> {
    let text = &*field.text;
    // Both renderings usually show the same second, so a comparison does not find a time.
    // A time is therefore recognised only as a whole field, in RFC 3339 or Unix seconds.
    let time = text.parse().ok().or_else(|| text.parse().ok().map(Timestamp::as_second));
    if time.is_some_and(|time| seconds.contains(&time)) {
        return vec![(text.into(), Lifetime::Revision)];
    }
    let Some(other) = field.other.as_deref().filter(|other| *other != text) else { return Vec::new() };
    if field.pointer.contains("/template/metadata/annotations/") {
        let is_checksum =
            text.len() >= SHORTEST_CHECKSUM && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        return vec![(text.into(), if is_checksum { Lifetime::Checksum } else { Lifetime::Revision })];
    }
    let lifetime = if field.pointer == "/metadata/name" { Lifetime::Revision } else { Lifetime::Permanent };
    differing_parts(text, other).into_iter().map(|part| (part, lifetime.clone())).collect()
}

fn differing_parts(text: &str, other: &str) -> Vec<String> {
    let (ours, theirs) = (pieces::split(text), pieces::split(other));
    let mut sorted = [ours.clone(), theirs.clone()];
    sorted.iter_mut().for_each(|pieces| pieces.sort_unstable());
    if sorted[0] == sorted[1] {
        // A template that lists the keys of a map gives them in a random order. Nothing was generated.
        return Vec::new();
    }
    let stands_alone = |piece: &&str| pieces::as_pem(piece).is_some() || pieces::is_bcrypt(piece);
    let mut ranges: Vec<std::ops::Range<usize>> = Vec::new();
    let operations = capture_diff_slices(Algorithm::Myers, &ours, &theirs);
    for range in operations.iter().filter(|it| it.tag() != DiffTag::Equal).map(|it| it.old_range()) {
        let joins = |last: &&mut std::ops::Range<usize>| {
            let between = ours.get(last.end..range.start).unwrap_or_default().concat();
            between.len() < SHORTEST_FIXED_TEXT && !between.contains('\n')
        };
        match ranges.last_mut().filter(joins) {
            Some(last) => last.end = last.end.max(range.end),
            None => ranges.push(range),
        }
    }
    let mut parts = Vec::new();
    for changed in ranges.into_iter().filter_map(|range| ours.get(range)) {
        parts.extend(changed.iter().copied().filter(stands_alone).map(String::from));
        let has_word = |part: &String| part.contains(|c: char| c.is_ascii_alphanumeric());
        parts.extend(changed.split(stands_alone).map(<[&str]>::concat).filter(has_word));
    }
    // Base64 padding, or a sign that both renderings began with by chance, belongs to the value.
    if let [part] = parts.as_mut_slice()
        && !stands_alone(&part.as_str())
        && text.replacen(part.as_str(), "", 1).bytes().all(|byte| byte.is_ascii_punctuation())
        && text.len() <= part.len() + 2
    {
        *part = text.into();
    }
    parts
}

fn lifetime_among(one: &Generated, all: &[Generated]) -> Lifetime {
    if pieces::is_bcrypt(&one.text) {
        let is_password = |text: &&str| {
            text.len() <= LONGEST_PASSWORD
                && !pieces::is_bcrypt(text)
                && bcrypt::verify(text, &one.text).unwrap_or(false)
        };
        let password = all.iter().map(|other| other.text.as_str()).find(is_password);
        return password.map_or(Lifetime::Revision, |password| Lifetime::HashOf(password.into()));
    }
    // A reference to a random name must change whenever the name does.
    let is_name = all.iter().any(|other| other.text == one.text && other.lifetime == Lifetime::Revision);
    if is_name { Lifetime::Revision } else { one.lifetime.clone() }
}
