fn assert_dated(lines: &str) {
    crate::assert_dated(lines, [" (", ")"]);
}

#[test]
fn days_get_their_dates() {
    assert_dated(
        "I'll send it tomorrow⟨2027-01-06⟩, and it's fine if you're out today⟨2027-01-05⟩.
         Tonight⟨2027-01-05⟩ we deploy what failed last night⟨2027-01-04⟩.
         Today's⟨2027-01-05⟩ report is late; yesterday’s⟨2027-01-04⟩ was too.
         Tomorrow⟨2027-01-06⟩ Alice flies to Rome.
         call me tmrw morning⟨2027-01-06⟩ or TONIGHT⟨2027-01-05⟩
         It broke this morning⟨2027-01-05⟩ and the day before yesterday⟨2027-01-03⟩.
         Ship it the day after tomorrow⟨2027-01-07⟩.
         ## Plan for Tomorrow⟨2027-01-06⟩
         **Today⟨2027-01-05⟩**: _tomorrow⟨2027-01-06⟩_ is <b>tomorrow⟨2027-01-06⟩</b>
         Free today⟨2027-01-05⟩/tomorrow⟨2027-01-06⟩?
         See [tomorrow's⟨2027-01-06⟩ agenda](https://example.com/today).
         The 27\" screen comes tomorrow⟨2027-01-06⟩ and the 24\" one is gone.
         He said \"wait, so we start tomorrow⟨2027-01-06⟩.
         Hope you feel better tomorrow⟨2027-01-06⟩.
         As of today⟨2027-01-05⟩, March 5 is the launch date.
         Done by the end of today⟨2027-01-05⟩.",
    );
}

#[test]
fn weekdays_follow_the_tense() {
    assert_dated(
        "Let's meet on Monday⟨2027-01-11⟩.
         We shipped it on Monday⟨2027-01-04⟩.
         On Monday⟨2027-01-04⟩ the disk was full.
         It has been down since Saturday night⟨2027-01-02⟩.
         The review was moved to Thursday⟨2027-01-07⟩.
         I told him we ship Friday⟨2027-01-08⟩ as agreed.
         The weekly report is due by Friday⟨2027-01-08⟩.
         Send it by EOD Fri⟨2027-01-08⟩.
         Does Wed⟨2027-01-06⟩ at 3 work?
         Not this Friday⟨2027-01-08⟩ but next Friday⟨2027-01-15⟩, like last Friday⟨2027-01-01⟩.
         Try Thursday next week⟨2027-01-14⟩ or next week on Monday⟨2027-01-11⟩.
         I'm out Wednesday⟨2027-01-06⟩-Friday⟨2027-01-08⟩.
         Ping Bob Monday⟨2027-01-11⟩ about the job that failed overnight⟨2027-01-04 to 2027-01-05⟩.
         Sunday's⟨2027-01-03⟩ backup did not run. Here are Monday's⟨as of 2027-01-05⟩ notes.
         See you on Tuesday⟨as of 2027-01-05⟩.",
    );
}

#[test]
fn periods_and_counts_get_their_days() {
    assert_dated(
        "We start next week⟨2027-01-11 to 2027-01-17⟩ and rest this weekend⟨2027-01-09 to 2027-01-10⟩.
         The server crashed over the weekend⟨2027-01-02 to 2027-01-03⟩.
         Prices rise next month⟨2027-02⟩, as they did last year⟨2026⟩ and last March⟨2026-03⟩.
         Revenue fell last quarter⟨2026-10-01 to 2026-12-31⟩.
         Expect it early next week⟨2027-01-11 to 2027-01-12⟩ or the week after next⟨2027-01-18 to 2027-01-24⟩.
         Finish by the end of the week⟨2027-01-08 to 2027-01-10⟩, and bill by month-end⟨2027-01-31⟩.
         Need it by EOD⟨2027-01-05⟩.
         The certificate expires in 3 days⟨2027-01-08⟩.
         I'll check again in a week⟨2027-01-12⟩ or in twenty-one days⟨2027-01-26⟩.
         The first batch ships in two weeks⟨2027-01-19⟩; I can have it done in a day or two⟨as of 2027-01-05⟩.
         It was filed two weeks ago⟨2026-12-22⟩ and is due a week from tomorrow⟨2027-01-13⟩.
         Back in two weeks' time⟨2027-01-19⟩, or 48 hours from now⟨2027-01-07⟩.
         Errors doubled in the past three days⟨2027-01-02 to 2027-01-05⟩.
         Please reply within 2 days⟨2027-01-05 to 2027-01-07⟩.
         Rent is due on the 3rd⟨2027-02-03⟩, and tax on the 15th of next month⟨2027-02-15⟩.
         We spoke a few days ago⟨as of 2027-01-05⟩; it ships in 3 business days⟨as of 2027-01-05⟩.",
    );
}

#[test]
fn a_number_is_read_whole_or_not_at_all() {
    assert_dated(
        "It was filed fifty five days ago⟨2026-11-11⟩, or seventy-two days ago⟨2026-10-25⟩.
         It was filed eighty days ago⟨2026-10-17⟩, in 2026 120 days ago⟨2026-09-07⟩.
         At that point five days ago⟨2026-12-31⟩ it was fine.
         It was filed one hundred twenty days ago, or a thousand and five days ago.
         It was filed 1 200 days ago, 1'200 days ago, or one point five days ago.",
    );
}

#[test]
fn code_and_quotations_are_left_alone() {
    assert_dated(
        "Run `date -d tomorrow` or ``echo `today` ``.
         ```sh⏎at tomorrow⏎⏎at next week⏎```
         ~~~⏎unclosed since yesterday
         Example:⏎⏎    sleep until tomorrow
         Open https://example.com/today?d=tomorrow, logs/yesterday, ~/today.md or C:\\today.
         Set due_today, getTomorrow(), date.today(), --today, $today, {{ today }} and today = 1.
         Mail today@example.com about #tomorrow and the today-report job on branch next-week.
         She wrote \"see you tomorrow\", 'until Friday', “next week” and ‘don’t come today’.
         > I'll do it tomorrow
         <code>today</code> is a helper.",
    );
}

#[test]
fn names_idioms_and_habits_are_left_alone() {
    assert_dated(
        "USA Today and Psychology Today both covered it.
         We watched The Day After Tomorrow, Last Week Tonight and Saturday Night Live.
         Tomorrow Never Dies is on the list, with Edge of Tomorrow.
         Black Friday and Cyber Monday need more servers.
         She reads the Sunday Times and eats at Ruby Tuesday.
         Backups run every Monday and Thursday, and on Sundays.
         We are open Monday to Friday, and support works Mon-Fri.
         It meets on the first Monday of the month, usually on Friday otherwise.
         Our Monday standup is short. Happy Friday!
         He spends like there's no tomorrow, but I wasn't born yesterday.
         At the end of the day, today's world needs the leaders of tomorrow.
         Here today, gone tomorrow: that tool is yesterday's news.
         Rome wasn't built in a day, and we migrated in three days.
         There are seven days in a week.
         The last week of March was our last night in Rome, and the next day we left.
         The cat sat in the sun. This may work.
         Refunds arrive within 5 business days; we offer next-day delivery and a year-end bonus.
         It was built 300 years ago, on the 3rd floor.",
    );
}

#[test]
fn titles_pets_and_words_spoken_of_are_left_alone() {
    assert_dated(
        "The cat is called Wednesday. Their beagle, Monday, stole a sausage.
         We named the goldfish Sunday, and our dog Friday hates it.
         I finished *Tomorrow, and Tomorrow, and Tomorrow*. _Yesterday_ is next.
         Yesterday is the most covered Beatles song. Tomorrow Energy sent us a brochure.
         Around the World in 80 Days is on the reading list.
         他是在 LINE TODAY 上看到的。
         The parser understands phrases like next Friday and two days ago.
         The variable today holds a date, so run git log --since yesterday again.",
    );
}

#[test]
fn proverbs_and_standing_rules_are_left_alone() {
    assert_dated(
        "Better an egg today than a hen tomorrow.
         The sun will shine tomorrow, as the song goes. They spend as if tomorrow didn't exist.
         Today's teenagers will sit in the classrooms of tomorrow.
         The report always compares this month with last month.
         If a task is due today, the row turns orange.
         The seeds germinate in 7 to 10 days, and the batteries last two weeks.
         We're open Tuesday to Sunday.
         The market crashed on Tuesday in October 1929.",
    );
}

#[test]
fn a_real_day_near_such_words_is_still_dated() {
    assert_dated(
        "I always forget, so remind me tomorrow⟨2027-01-06⟩.
         The function broke yesterday⟨2027-01-04⟩. The film is tomorrow⟨2027-01-06⟩.
         Take the dog to the vet Friday⟨2027-01-08⟩. Exam in 3 days⟨2027-01-08⟩!
         Today's⟨2027-01-05⟩ meetings are off, and the invoice is due TODAY⟨2027-01-05⟩.",
    );
}

#[test]
fn words_beside_their_date_are_left_alone() {
    assert_dated(
        "Meet on Friday, January 8, or Sat 9 Jan 2027, or 2027-01-11 (Monday).
         Due Fri 1/8, or next Friday, Jan. 15th.
         It is tomorrow, January 6, or tomorrow (2027-01-06).
         January 8, 2027 is a Friday.
         Due by EOD 2027-01-08.",
    );
}
