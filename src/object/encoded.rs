//! Reads the fields that Kubernetes keeps in base64, such as a Secret's `data`.

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::PAD},
};

const LIKE_GO: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));

/// Decodes as the API server does. It ignores line breaks, which Kustomize puts in every long value.
pub fn bytes(base64: &str) -> Option<Vec<u8>> {
    LIKE_GO.decode(base64.replace(['\r', '\n'], "")).ok()
}

/// Like [`bytes`], but returns `None` unless the content is UTF-8.
pub fn text(base64: &str) -> Option<String> {
    String::from_utf8(bytes(base64)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_breaks_and_trailing_bits_are_accepted_and_missing_padding_is_not() {
        assert_eq!(text("YWJj\r\nZA==\n").as_deref(), Some("abcd"));
        assert_eq!(text("YR==").as_deref(), Some("a"));
        assert_eq!([bytes("YQ"), bytes("YW Jj")], [None, None]);
        assert_eq!((bytes("/w=="), text("/w==")), (Some(vec![255]), None));
    }
}
