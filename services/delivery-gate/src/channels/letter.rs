//! A delivery made to fit one medium: a long message in several parts, a long digest abridged.

use std::time::Duration;

use daybeat_proto::{
    records::v1::Progress,
    v1::{Channel, Press, Rule},
};
use daybeat_runtime::{
    id,
    input::{excerpt, one_line},
};

use super::{Button, Medium, Parcel, listens, public_url};
use crate::{
    links,
    policy::{
        admit::submission,
        digest::{self, Abridgement},
        document::{Document, largest},
        release,
        story::Found,
        time::Micros,
    },
};

/// Critical messages, replies and reminders that go bundled are abridged only past this many parts.
const MOST_BUNDLE_PARTS: usize = 20;
/// What an abridged digest shows of each message.
const ABRIDGED_CHARS: usize = 280;

/// What a medium posts at one go.
pub struct Part<'a> {
    pub document: Document,
    /// For a medium that has a title. It may be empty.
    pub title: &'a str,
    /// One line, never empty, for a medium that cannot do without.
    pub subject: &'a str,
    pub buttons: &'a [Button],
    /// The page with the whole delivery and all its buttons.
    pub page: Option<&'a str>,
    pub address: &'a str,
    pub thread: &'a str,
    /// The same at every attempt.
    pub id: String,
    pub critical: bool,
    /// It follows a part that has already notified the person.
    pub follows: bool,
    pub timeout: Duration,
}

pub struct Letter<'a> {
    medium: &'a dyn Medium,
    channel: &'a Channel,
    parcel: &'a Parcel<'a>,
    worded_at: Micros,
    page: Option<String>,
    draft: Draft,
    /// How many parts the channel has confirmed.
    confirmed: usize,
}

#[derive(Default)]
struct Draft {
    title: String,
    subject: String,
    buttons: Vec<Button>,
    pieces: Vec<Document>,
}

impl<'a> Letter<'a> {
    /// Goes on after the parts that the channel has confirmed, if they would still read the same.
    pub fn resume(medium: &'a dyn Medium, channel: &'a Channel, parcel: &'a Parcel<'a>) -> Self {
        let token =
            parcel.signer.map(|signer| signer.token(Press::Read, release::id(parcel.delivery)));
        let page = token.and_then(|token| links::url(public_url(parcel.desk), &token));
        let earlier = parcel.delivery.progress.iter().find(|made| made.channel == channel.name);
        let worded_at = earlier.map_or(parcel.now, |earlier| earlier.worded_at);
        let mut letter = Self {
            medium,
            channel,
            parcel,
            worded_at,
            page,
            draft: Draft::default(),
            confirmed: 0,
        };
        letter.draft = letter.fitting_draft();
        if let Some(Progress { parts, hash, .. }) = earlier
            && (*parts as usize) < letter.draft.pieces.len()
            && letter.hash(*parts as usize) == *hash
        {
            letter.confirmed = *parts as usize;
        }
        letter
    }

    pub fn next_part(&self) -> Part<'_> {
        let (draft, number) = (&self.draft, self.confirmed + 1);
        let piece = draft.pieces.get(self.confirmed).cloned().unwrap_or_default();
        let mut part = self.part(draft, piece, number, draft.pieces.len());
        part.id = id::derived(
            "part",
            &[release::id(self.parcel.delivery), part.address, &number.to_string()],
        );
        part
    }

    /// How far it has come once the next part is confirmed; `None` if that is the last.
    pub fn progress(&self) -> Option<Progress> {
        let parts = self.confirmed + 1;
        (parts < self.draft.pieces.len()).then(|| Progress {
            channel: self.channel.name.clone(),
            parts: parts as u32,
            worded_at: self.worded_at,
            hash: self.hash(parts),
        })
    }

    fn hash(&self, parts: usize) -> String {
        let texts = self.draft.pieces.iter().take(parts).map(|piece| piece.text.as_str());
        id::derived("", &texts.chain([self.channel.address.as_str()]).collect::<Vec<_>>())
    }

    fn part<'p>(
        &'p self,
        draft: &'p Draft,
        mut document: Document,
        number: usize,
        of: usize,
    ) -> Part<'p> {
        if of > 1 && !self.parcel.is_bare() {
            document.paragraph(&format!("({number}/{of})"));
        }
        Part {
            document,
            title: &draft.title,
            subject: &draft.subject,
            buttons: if number >= of { &draft.buttons } else { &[] },
            page: self.page.as_deref(),
            address: &self.channel.address,
            thread: self.thread(),
            id: String::new(),
            critical: self.parcel.delivery.rule() == Rule::Critical,
            follows: number > 1,
            timeout: self.parcel.timeout(),
        }
    }

    /// A thread means something only on the channel that the delivery was bound for.
    fn thread(&self) -> &str {
        let Some(lane) = self.parcel.delivery.lanes.first() else { return "" };
        let mut channels =
            self.parcel.desk.recipient.iter().flat_map(|recipient| &recipient.channels);
        let bound_for =
            channels.find(|channel| lane.channel.is_empty() || lane.channel == channel.name);
        if bound_for.is_some_and(|channel| channel.name == self.channel.name) {
            &lane.thread
        } else {
            ""
        }
    }

    fn fitting_draft(&self) -> Draft {
        let delivery = self.parcel.delivery;
        let mut members: Vec<_> = self.parcel.members.iter().collect();
        let most = match delivery.rule() {
            _ if self.parcel.is_bare() || digest::is_single(delivery) => usize::MAX,
            rule if release::is_ordinary(rule) => 1,
            _ => MOST_BUNDLE_PARTS,
        };
        if let Some(whole) = self.write(&members, None, most) {
            return whole;
        }
        members.sort_by_key(|found| !submission(&found.message).needs_decision);
        let abridged = |count, most| {
            let mut listed: Vec<_> = members.iter().copied().take(count).collect();
            listed.sort_by_key(|found| found.message.number);
            self.write(&listed, Some(ABRIDGED_CHARS), most)
        };
        let count = largest(members.len(), |count| abridged(count, most).is_some());
        abridged(count.max(1), usize::MAX).unwrap_or_default()
    }

    /// `None` if it takes more than `most` parts.
    fn write(&self, listed: &[&Found], chars: Option<usize>, most: usize) -> Option<Draft> {
        let Parcel { delivery, desk, .. } = self.parcel;
        let messages: Vec<_> = listed.iter().map(|found| &found.message).collect();
        let abridgement = Abridgement { chars, page: self.page.as_deref() };
        let mut document = digest::compose(delivery, &messages, desk, self.worded_at, abridgement);

        let (title, subject) = match messages.first().map(|first| submission(first)) {
            Some(asked) if self.parcel.is_bare() || digest::is_single(delivery) => {
                let title = digest::title(asked, delivery.rule(), desk);
                let subject = match one_line(&asked.subject) {
                    subject if !subject.is_empty() => subject,
                    _ => {
                        let opening = one_line(&excerpt(&digest::spoken(asked), 60));
                        if title.is_empty() { opening } else { format!("{title}: {opening}") }
                    }
                };
                (title, subject)
            }
            _ => {
                let title = document.take_title();
                (title.clone(), title)
            }
        };
        let document =
            document.under(if self.medium.has_title() { "" } else { &title }).printable();

        let buttons = self.parcel.buttons(listed, listens(self.channel));
        let draft = Draft { title, subject, buttons, pieces: Vec::new() };
        // Each piece is measured as if it had both the buttons and a long part number.
        let count = if most == 1 { 1 } else { 999 };
        let pieces = document
            .split(most, |piece| self.medium.fits(&self.part(&draft, piece, count, count)))?;
        Some(Draft { pieces, ..draft })
    }
}
