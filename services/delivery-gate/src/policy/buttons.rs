//! Which buttons a delivery carries, and their words.

use daybeat_anchor::Language;
use daybeat_proto::{
    records::v1::StoredDelivery,
    v1::{Press, Rule, Submission, Urgency},
};
use daybeat_runtime::input::excerpt;

use super::{admit::submission, release, story::Found};

/// A button before it is signed.
pub struct Offer<'a> {
    pub press: Press,
    /// The id of the delivery or message that it acts on.
    pub target: &'a str,
    pub label: String,
}

/// The most pressing come first. Past `most` approvals or topics, one button leads to the rest.
pub fn offers<'a>(
    delivery: &'a StoredDelivery,
    listed: &[&'a Found],
    language: Language,
    most: usize,
) -> Vec<Offer<'a>> {
    let alone = release::total(delivery) == 1;
    let about = |press, found: &'a Found| Offer {
        press,
        target: &found.id,
        label: label(press, (!alone).then(|| submission(&found.message)), language),
    };
    let whole =
        |press| Offer { press, target: release::id(delivery), label: label(press, None, language) };

    let mut asking = listed.iter().filter(|found| submission(&found.message).approval.is_some());
    let mut offers: Vec<_> = asking
        .by_ref()
        .take(most)
        .flat_map(|found| [about(Press::Approve, found), about(Press::Reject, found)])
        .collect();
    let mut has_more = asking.next().is_some();
    // In a conversation the person answers in words.
    if delivery.rule() != Rule::Reply {
        offers.push(whole(Press::Seen));
    }
    if !matches!(delivery.rule(), Rule::Reply | Rule::Critical) {
        offers.push(whole(Press::Snooze));
        let mut topics = Vec::new();
        for found in listed {
            let asked = submission(&found.message);
            let can_stop = !asked.topic.is_empty() && asked.urgency() != Urgency::Critical;
            if can_stop && !topics.contains(&&asked.topic) {
                if topics.len() == most {
                    has_more = true;
                    break;
                }
                topics.push(&asked.topic);
                offers.push(about(Press::StopTopic, found));
            }
        }
    }
    offers.extend(has_more.then(|| whole(Press::Read)));
    offers
}

/// The words are also the chat command. `among_others` is the message to tell it apart by.
pub fn label(press: Press, among_others: Option<&Submission>, language: Language) -> String {
    let words = match press {
        Press::Seen => language.pick("Seen", "已读"),
        Press::Snooze => language.pick("Snooze", "免打扰"),
        Press::StopTopic if among_others.is_some() => language.pick("Stop topic", "停止话题"),
        Press::StopTopic => language.pick("Stop this topic", "停止此话题"),
        Press::Approve => language.pick("Approve", "批准"),
        Press::Reject => language.pick("Reject", "拒绝"),
        Press::Read | Press::Unspecified => language.pick("More", "更多"),
    };
    let name = among_others.map_or_else(String::new, |asked| match &asked.approval {
        Some(approval) if press != Press::StopTopic => {
            format!("{} {}", excerpt(&approval.agent, 24), approval.task)
        }
        _ => excerpt(&asked.topic, 24).replace(char::is_control, " "),
    });
    format!("{words} {name}").trim_end().to_owned()
}
