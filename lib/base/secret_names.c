#include "base/secret_names.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/vector.h"

/* Each list is of words in lower case, with a space after each. */

/* These also count as the end of a longer word, as in PGPASSWORD. */
static const char certain_endings[] =
    "password passwords passwd passphrase passcode secret secrets apikey apikeys accesskey secretkey privatekey "
    "accountkey authkey authtoken accesstoken apitoken authorization requirepass storepass keypass sshpass masterauth ";
static const char likely_words[] = "token pass pwd pw passin passout auth bearer cookie cookies credential credentials "
                                   "creds jwt otp psk ";
/* As the end of a longer word, as in --dbpass, these are as likely, unless it is one of the ordinary words. */
static const char likely_endings[] = "token pass pwd ";
static const char ordinary_words[] = "bypass compass lowpass highpass bandpass multipass subtoken oldpwd ";
static const char possible_words[] = "key keys sig signature pat sas ";

/* Before "key" or "token", these leave no doubt. */
static const char credential_kinds[] = "api access private auth account app client license licence encryption signing "
                                       "master session subscription shared refresh bearer hf hub wandb openai ";
/* Before a word that is not certain, these give it another meaning, as in --eos-token and --forward-pass. */
static const char other_kinds[] =
    "eos bos eot eod pad padding unk mask sep cls special start end stop blank image video audio class placeholder "
    "initializer instance max min num n per next first last new single multi one two second forward backward by "
    "sort cache primary foreign partition group public metric label text ";
/* A name that ends with one of these is about a secret, and does not hold it. */
static const char descriptions[] = "file files path dir folder env var name id stdin fd prompt type mode method length "
                                   "len size count policy url command cmd enabled required ";
/* These say nothing of what a name holds, as in HF_TOKEN_PROD. */
static const char variants[] = "value header string str hex b base prod production dev staging test old read write ";
/* A switch, whose next argument is not its value. */
static const char switch_openings[] = "no ask prompt skip disable enable show ";

struct word {
    const char *text;
    size_t length;
};

struct word_list {
    struct word *items;
    size_t count;
    size_t capacity;
};

static void word_list_deinit(struct word_list *words)
{
    VECTOR_FREE(words);
}

static bool is_listed(struct word word, const char *list, bool as_ending)
{
    for (size_t length; (length = strcspn(list, " ")); list += length + 1)
        if ((length == word.length || (as_ending && length < word.length)) &&
            strncasecmp(word.text + word.length - length, list, length) == 0)
            return true;
    return false;
}

static bool is_one_of(struct word word, const char *list)
{
    return is_listed(word, list, false);
}

/* A capital begins a word in "apiKey" and in "APIKey". */
static bool begins_word(const char *letter, const char *end)
{
    bool is_before_lower = letter + 1 < end && islower((unsigned char)letter[1]);

    return isupper((unsigned char)*letter) && (islower((unsigned char)letter[-1]) || is_before_lower);
}

static void split(const char *name, const char *end, struct word_list *words)
{
    for (const char *next = name; next < end; next++) {
        if (!isalpha((unsigned char)*next))
            continue;
        if (!words->count || !isalpha((unsigned char)next[-1]) || begins_word(next, end))
            *VECTOR_ADD(words) = (struct word){next, 0};
        words->items[words->count - 1].length++;
    }
}

static bool has_certain_word(const struct word_list *words)
{
    VECTOR_EACH (word, words) {
        bool has_credential_kind = word > words->items && is_one_of(word[-1], credential_kinds);

        if (is_listed(*word, certain_endings, true) || (has_credential_kind && is_one_of(*word, "key keys token ")))
            return true;
    }
    return false;
}

static enum secrecy judge_last_word(const struct word_list *words, bool is_option)
{
    const struct word *last = &words->items[words->count - 1];

    while (last > words->items && is_one_of(*last, variants))
        last--;
    if (last > words->items && is_one_of(last[-1], other_kinds))
        return SECRECY_NONE;
    if (is_one_of(*last, ordinary_words))
        return SECRECY_NONE;
    if (is_one_of(*last, likely_words) || is_listed(*last, likely_endings, true))
        return SECRECY_LIKELY;
    /* --key and STRIPE_KEY are seldom anything else, unlike Python's key=len. */
    bool is_bare_option = is_option && words->count == 1;
    bool is_in_capitals = isupper((unsigned char)last->text[last->length - 1]);
    if (is_one_of(*last, "key ") && (is_bare_option || is_in_capitals))
        return SECRECY_LIKELY;
    return is_one_of(*last, possible_words) ? SECRECY_POSSIBLE : SECRECY_NONE;
}

/* Vault's secret_id is a password, unlike other ids. */
static bool describes_secret(const struct word_list *words)
{
    const struct word *last = &words->items[words->count - 1];
    bool is_secret_id = words->count > 1 && is_one_of(last[-1], "secret ") && is_one_of(*last, "id ");

    return is_one_of(*last, descriptions) && !is_secret_id;
}

enum secrecy secret_name_judge(const char *name, size_t length)
{
    CLEANUP(word_list_deinit) struct word_list words = {0};

    split(name, name + length, &words);
    if (!words.count || is_one_of(words.items[0], switch_openings) || describes_secret(&words))
        return SECRECY_NONE;
    return has_certain_word(&words) ? SECRECY_CERTAIN : judge_last_word(&words, name[0] == '-');
}
