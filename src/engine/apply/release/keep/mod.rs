//! Puts the values that a chart generated earlier in the place of those that it has just generated.
//!
//! Helm leaves this to the chart, which calls `lookup`. A chart that was rendered into a pack cannot do that, so
//! we find the generated values when the chart is rendered, and look them up in the cluster here.

mod certificates;
mod earlier;
mod x509;

use std::{collections::BTreeMap, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::try_join_all;
use serde_json::Value;

use super::format::{Content, Rendering};
use crate::{
    engine::{Context, apply::write::find_live},
    error::Failure,
    object::{
        Fields, Object, encoded,
        release::{
            Chart, Release,
            generated::{self, Generated, Lifetime},
            pieces,
        },
    },
    redact,
    sources::sha256,
};
use earlier::EarlierValues;

/// The cost that Helm's `htpasswd` and `bcrypt` functions use.
const BCRYPT_COST: u32 = 10;

/// Maps each newly generated text to the text that takes its place.
type Replacements = BTreeMap<String, String>;

/// Rewrites the release's objects and the other hooks in `chart`. `unchanged` is the latest revision, if it is
/// of the same chart and values.
pub async fn generated_values(
    context: &Context,
    objects: &mut [Object],
    release: &Arc<Release>,
    chart: &mut Chart,
    unchanged: Option<&Content>,
) -> Result<(), Failure> {
    let all = chart.generated.clone();
    if all.is_empty() {
        return Ok(());
    }
    let with = |wanted: fn(&Lifetime) -> bool| Vec::from_iter(all.iter().filter(|it| wanted(&it.lifetime)));
    let mut replace = |objects: &mut [Object], replacements: &Replacements| {
        let members = objects.iter_mut().filter(|it| it.belongs_to(release)).map(|it| &mut it.value);
        for object in members.chain(chart.other_hooks.iter_mut().map(|hook| &mut hook.value)) {
            generated::rewrite(object, |field| {
                let present = all.iter().filter(|it| it.is_in(field));
                Some(substitute(&field.text, present.filter_map(|it| replacements.get_key_value(&it.text))))
            });
            redact::register_object(object);
        }
    };

    // Random names come first, because the live objects are found by their names.
    let of_revision = with(|it| *it == Lifetime::Revision);
    if let Some(recorded) = unchanged {
        let rendering = Rendering::of(release, objects);
        let replacements =
            EarlierValues::find(&of_revision, rendering.objects().zip(recorded.objects())).first();
        drop(rendering);
        replace(objects, &replacements);
    }

    let mut lasting = with(|it| matches!(it, Lifetime::Permanent | Lifetime::HashOf(_)));
    if unchanged.is_none() && context.resumed {
        lasting.extend(of_revision.iter().filter(|it| it.key != "name"));
    }
    let holds_any = |object: &&Object| {
        let fields = generated::fields(&object.value, &Value::Null);
        fields.iter().any(|field| lasting.iter().any(|it| it.is_in(field)))
    };
    let mut holders: Vec<_> = objects.iter().filter(|it| it.belongs_to(release)).filter(holds_any).collect();
    // If copies of a value disagree, the one in a Secret counts, because that is where a chart looks it up.
    holders.sort_by_key(|object| !object.is_secret());
    let live = try_join_all(holders.iter().map(|object| find_live(context, object))).await?;
    let pairs = holders.iter().zip(&live).filter_map(|(new, live)| Some((&new.value, &live.as_ref()?.1)));
    let earlier = EarlierValues::find(&lasting, pairs);
    let replacements = choose(&lasting, &earlier);
    let lost = earlier.places_of(|text| !replacements.contains_key(text));
    if !lost.is_empty() {
        context.progress.warn(format_args!(
            "{release} replaces generated values, because those in the cluster are incomplete, have expired or \
             no longer fit the chart; restart the pods that use them: {}",
            lost.join(", ")
        ));
    }
    replace(objects, &replacements);

    let checksums = checksums(&with(|it| *it == Lifetime::Checksum), objects, release);
    replace(objects, &checksums);
    Ok(())
}

fn choose(generated: &[&Generated], earlier: &EarlierValues) -> Replacements {
    let mut chosen = earlier.first();
    certificates::keep_consistent(generated, earlier, &mut chosen);
    for Generated { text, lifetime, .. } in generated.iter().copied() {
        if let Lifetime::HashOf(password) = lifetime {
            let password = chosen.get(password).unwrap_or(password);
            let fits = |hash: &&String| bcrypt::verify(password, hash).unwrap_or(false);
            let hash = earlier.of(text).iter().find(fits).cloned().or_else(|| {
                let parts = bcrypt::hash_with_result(password, BCRYPT_COST).ok()?;
                Some(parts.format_for_version(bcrypt::Version::TwoA))
            });
            chosen.extend(hash.map(|hash| (text.clone(), hash)));
        } else if let Some(decoded) = encoded::text(text) {
            // This may be another generated value in base64, such as the CA in a kubeconfig.
            let inner: Vec<_> =
                generated.iter().filter(|it| it.text == decoded.trim() || decoded == it.text).collect();
            if !inner.is_empty() {
                let kept = substitute(&decoded, inner.iter().filter_map(|it| chosen.get_key_value(&it.text)));
                chosen.insert(text.clone(), BASE64_STANDARD.encode(kept));
            }
        }
    }
    chosen
}

/// The chart's checksums cover values that we have replaced, so they would restart pods on every run. These
/// cover what is really applied.
fn checksums(generated: &[&Generated], objects: &[Object], release: &Arc<Release>) -> Replacements {
    let is_setting = |it: &&Object| it.belongs_to(release) && (it.is_secret() || it.kind() == "ConfigMap");
    let content = |it: &Object| format!("{}{}", it.value["data"], it.value["binaryData"]);
    let checksum = sha256(objects.iter().filter(is_setting).map(content).collect::<String>().as_bytes());
    generated.iter().map(|it| (it.text.clone(), checksum.chars().take(it.text.len()).collect())).collect()
}

/// Makes all replacements in one pass, so that none is made inside the result of another.
fn substitute<'a>(text: &str, replacements: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    let mut found = Vec::new();
    for (new, kept) in replacements {
        found.extend(pieces::find(text, new).map(|start| (start, start + new.len(), kept)));
    }
    found.sort_by_key(|(start, end, _)| (*start, std::cmp::Reverse(*end)));
    let (mut result, mut done) = (String::new(), 0);
    for (start, end, kept) in found {
        if start >= done {
            result.extend([&text[done..start], kept.as_str()]);
            done = end;
        }
    }
    result + &text[done..]
}
