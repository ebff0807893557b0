//! What has been delivered to a person, and the whole of one delivery.

use axum::response::Response;
use daybeat_proto::v1::{Delivery, DeliveryPage, PersonPage, Rule, State};
use daybeat_runtime::Result;
use maud::{Markup, html};

use super::{PAGE, person};
use crate::console::{
    frame::{Page, Section},
    parts,
    times::Times,
    visit::{AFTER, Visit, address},
    words,
};

/// Each comes with up to 20 of its messages.
const DELIVERIES: u32 = 10;
const SHOWN_MESSAGES: usize = 5;

pub async fn page(v: &Visit) -> Result<Response> {
    let person = person::find(v).await?;
    let asked = PersonPage {
        id: person.id.clone(),
        page_size: DELIVERIES,
        page_token: v.field(AFTER),
        ..Default::default()
    };
    let inbox = v.services().gate.get_inbox(v.ask(asked)).await?.into_inner();
    let times = person::times(v, &person);
    let content = html! {
        @if inbox.deliveries.is_empty() {
            section.card {
                (parts::empty(
                    v.t("Nothing has been delivered", "还没有送达的消息"),
                    v.t(
                        "Every delivery also stands here, whichever channel it took. To get a held message now, release it under Waiting.",
                        "无论走哪个渠道，每次送达都会留在这里。想马上收到暂存的消息，请在“等候中”放行。",
                    ),
                    "",
                ))
            }
        }
        @for delivery in &inbox.deliveries {
            section.card id=(delivery.id) {
                (card(v, &times, delivery, SHOWN_MESSAGES))
                @if delivery.total as usize > SHOWN_MESSAGES {
                    p.more {
                        a href=(address("deliveries", &delivery.id)) {
                            (v.t("All ", "查看全部 "))
                            (words::counted(v, delivery.total, "message", "条消息"))
                        }
                    }
                }
            }
        }
        (parts::pager(v, &inbox.next_page_token))
    };
    Ok(person::show(v, &person, "/inbox", content).await)
}

pub async fn delivery(v: &Visit) -> Result<Response> {
    let asked = DeliveryPage { id: v.id.clone(), page_size: PAGE, page_token: v.field(AFTER) };
    let delivery = v.services().gate.get_delivery(v.ask(asked)).await?.into_inner();
    let times = v.times(delivery.messages.first().map_or("", |message| &message.time_zone));
    let title = v.t("Delivery", "一次送达");
    let body = html! {
        header.heading {
            div {
                h1 { (title) }
                p.soft { (v.t("To ", "收件人：")) (parts::person_link(v, &delivery.to)) }
            }
        }
        section.card { (card(v, &times, &delivery, usize::MAX)) }
        (parts::pager(v, &delivery.next_page_token))
    };
    Ok(Page { title, section: Section::People, live: true, body }.show(v))
}

fn card(v: &Visit, times: &Times, delivery: &Delivery, most_messages: usize) -> Markup {
    let fields = [("id", delivery.to.as_str()), ("delivery", &delivery.id)];
    html! {
        header.dated {
            h2 { (times.at(delivery.finished_at.or(delivery.created_at))) }
            p.byline {
                (parts::state(v, delivery.state()))
                @if delivery.total > 1 {
                    span {
                        (v.t("Digest of ", "摘要，共 "))
                        (words::counted(v, delivery.total, "message", "条消息"))
                    }
                }
                @if delivery.rule() != Rule::Open { span { (words::rule(v, delivery.rule())) } }
                @match delivery.channel.as_str() {
                    "" => {},
                    daybeat_runtime::INBOX => span { (v.t("Inbox only", "仅收件箱")) },
                    channel => span { (v.t("By ", "渠道：")) bdi { (channel) } },
                }
            }
            @if delivery.seen_at.is_some() {
                span.soft { (v.t("Seen ", "已读于 ")) (times.at(delivery.seen_at)) }
            } @else if v.acts_for(&delivery.to) {
                (parts::button(v, "seen", &fields, v.t("Mark as seen", "标为已读")))
            }
        }
        @if delivery.state() != State::Delivered && delivery.failed_attempts > 0 {
            p.note.bad {
                (words::counted(v, delivery.failed_attempts, "failed attempt", "次尝试失败")) " · " bdi lang="en" {
                    (delivery.last_error)
                }
                @if delivery.state() == State::Sending {
                    (v.t(" · tried again ", " · 下次尝试：")) (times.at(delivery.next_attempt))
                }
            }
        }
        ul {
            @for message in delivery.messages.iter().take(most_messages) {
                (parts::listed_message(v, times, message, html! {}))
            }
        }
        details {
            summary { (v.t("As it was worded", "送达时的原文")) } (parts::quote(&delivery.text))
        }
    }
}
