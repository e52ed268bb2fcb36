#include "base/secrets.h"

#include "tests/unit/base/unit.h"

/* The text of a token, which no service has issued. */
#define RANDOM "A1b2C3d4E5f6G7h8I9j0K1l2"

/* In `arguments`, a ^ stands for the NUL between two. */
struct example {
    const char *arguments;
    const char *expected;
};

static char *hide_arguments(const char *arguments)
{
    AUTO_FREE char *copy = text_copy(arguments);

    for (char *rest = copy; strsep(&rest, "^");)
        continue;
    return secrets_hide(copy, strlen(arguments));
}

/* A reader hides secrets again, which must change nothing. */
static void check_examples(const struct example *examples, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        assert_made_text(hide_arguments(examples[index].arguments), examples[index].expected);
        assert_made_text(hide_arguments(examples[index].expected), examples[index].expected);
    }
}

TEST(options_and_variables)
{
    static const struct example examples[] = {
        {"train^--password=hunter2^--lr^3", "train --password=*** --lr 3"},
        {"train^--password=two words^x", "train --password=*** x"},
        {"train^--api-key^two words^x", "train --api-key *** x"},
        {"train^--password^-dash3d^-v", "train --password *** -v"},
        {"train^--password^123", "train --password ***"},
        {"train^--hf_token^abc^--apiKey=abc^-passwd^abc", "train --hf_token *** --apiKey=*** -passwd ***"},
        {"train^--key^abc^--db-pass^abc^--stripe-key^x9Y", "train --key *** --db-pass *** --stripe-key ***"},
        {"train^--dbpass=abc^--userpwd^abc^--ghtoken^abc", "train --dbpass=*** --userpwd *** --ghtoken ***"},
        {"train^--auth-header=abc^secret_id=abc", "train --auth-header=*** secret_id=***"},
        {"train^+wandb.api_key=abc^--ServerApp.token=abc", "train +wandb.api_key=*** --ServerApp.token=***"},
        {"env^PGPASSWORD=a b^HF_TOKEN_2=abc^STRIPE_KEY=abc^x", "env PGPASSWORD=*** HF_TOKEN_2=*** STRIPE_KEY=*** x"},
        {"env^AWS_SECRET_ACCESS_KEY=/a+b^SECRET_KEY_BASE=a", "env AWS_SECRET_ACCESS_KEY=*** SECRET_KEY_BASE=***"},
        {"docker^--env=DB_PASSWORD=a b^image", "docker --env=DB_PASSWORD=*** image"},
        {"java^-Djavax.net.ssl.keyStorePassword=abc^Main", "java -Djavax.net.ssl.keyStorePassword=*** Main"},
        {"aws^configure^set^aws_secret_access_key^abc", "aws configure set aws_secret_access_key ***"},
        {"/bin/mysql^-u^root^-pabc^db", "/bin/mysql -u root -p*** db"},
        {"sshpass^-p^abc^ssh^-p^22", "sshpass -p *** ssh -p 22"},
        {"curl^--user-agent^me^--user^me:abc", "curl --user-agent me --user ***"},
        {"wandb^login^0123abcd", "wandb login ***"},
    };

    check_examples(examples, ARRAY_LENGTH(examples));
}

TEST(urls_headers_and_tokens)
{
    static const struct example examples[] = {
        {"x^postgres://me:abc@db:5432/a@b", "x postgres://me:***@db:5432/a@b"},
        {"x^--url=redis://:a/b@c@db/0", "x --url=redis://:***@db/0"},
        {"x^https://" RANDOM "@host/a.git", "x https://***@host/a.git"},
        {"x^https://" RANDOM ":x-oauth-basic@host", "x https://***@host"},
        {"x^me:abc@tcp(db)/a", "x me:***@tcp(db)/a"},
        {"x^https://host/a?b=1&access_token=abc&sig=x9Y&c=2", "x https://host/a?b=1&access_token=***&sig=***&c=2"},
        {"x^Server=db;Uid=me;Pwd=abc;", "x Server=db;Uid=me;Pwd=***;"},
        {"x^-H^Authorization: Bearer abc^-H^X-Api-Key:abc^y", "x -H Authorization: *** -H X-Api-Key:*** y"},
        {"x^--header=Cookie: a=1; b=2^y", "x --header=Cookie: *** y"},
        {"x^hf_" RANDOM "^-k^sk-proj-" RANDOM "^a=ghp_" RANDOM, "x *** -k *** a=***"},
        {"x^eyJ" RANDOM ".eyJ" RANDOM ".abc^y", "x *** y"},
        {"x^https://hooks.slack.com/services/T0/B0/abc^y", "x https://hooks.slack.com/services/*** y"},
        {"x^-----BEGIN EC PRIVATE KEY-----\nabc\n-----END EC PRIVATE KEY-----^y",
         "x -----BEGIN EC PRIVATE KEY-----***-----END EC PRIVATE KEY----- y"},
    };

    check_examples(examples, ARRAY_LENGTH(examples));
}

TEST(scripts_and_json)
{
    static const struct example examples[] = {
        {"sh^-c^TOKEN=abc train --password 'a b' --lr 3", "sh -c TOKEN=*** train --password '***' --lr 3"},
        {"sh^-ec^export API_KEY=\"a \\\" b\"; train", "sh -ec export API_KEY=\"***\"; train"},
        {"sh^-c^train --password=a\\ b\"c d\"e f", "sh -c train --password=*** f"},
        {"sh^-c^train \"--password=a b\" c", "sh -c train \"--password=***\" c"},
        {"sh^-c^train --token \\\n  abc d", "sh -c train --token \\\n  *** d"},
        {"sh^-c^curl -H 'Authorization: Basic abc' -u me:abc x", "sh -c curl -H 'Authorization: ***' -u *** x"},
        {"python^-c^login(token='abc', lr=3)", "python -c login(token='***', lr=3)"},
        {"python^-c^password = \"a b\"\nrun()", "python -c password = \"***\"\nrun()"},
        {"python^-c^os.environ['HF_TOKEN'] = 'abc'; run()", "python -c os.environ['HF_TOKEN'] = '***'; run()"},
        {"python^-c^run(['x', '--api-key', 'abc'])", "python -c run(['x', '--api-key', '***'])"},
        {"python^-c^get('http://a/?token=abc'); run('b')", "python -c get('http://a/?token=***'); run('b')"},
        {"x^{\"api_key\":\"abc\",\"lr\":3}", "x {\"api_key\":\"***\",\"lr\":3}"},
        {"sh^-c^x \"{\\\"secret\\\": \\\"a b\\\"}\" y", "sh -c x \"{\\\"secret\\\": \\\"***\\\"}\" y"},
        {"psql^-c^ALTER USER me PASSWORD 'abc';", "psql -c ALTER USER me PASSWORD '***';"},
    };

    check_examples(examples, ARRAY_LENGTH(examples));
}

TEST(a_line_that_was_joined_or_cut)
{
    static const struct example examples[] = {
        {"x --password a;b&c -H Authorization: Bearer abc y", "x --password *** -H Authorization: *** y"},
        {"x -H Cookie: a=1; b=2 y", "x -H Cookie: *** y"},
        {"sh^-c^x --password 'a b", "sh -c x --password '***"},
        {"x^postgres://me:ab", "x postgres://me:***"},
        {"x --password=***...", "x --password=***..."},
    };

    check_examples(examples, ARRAY_LENGTH(examples));
}

TEST(ordinary_arguments_stay)
{
    static const char *const lines[] = {
        "",
        "train^--max-tokens^512^--tokenizer^x^--key-dim^64^--max_new_tokens=4096^--num-key-value-heads^8",
        "train^--eos-token^</s>^--pad_token=[PAD]^--pad-token-id^50256^--token-budget^100000^--tokens^1000000",
        "train^--text-key^content^--input_key=input_ids^--metric-key^top1^--keys^a,b^--monkey^X1^--author^Me",
        "train^--use-auth-token^--lr^3^--use_auth_token^True^--no-password^data^--passes^3^--bypass^X1",
        "train^--password-file^/run/a^--api-key-env^NAME^--credentials^/etc/a.json^--password-stdin^host",
        "env^TOKENIZERS_PARALLELISM=false^PWD=/home/me^SSH_AUTH_SOCK=/tmp/A1^sort^--key=2",
        "train^hf_transformers_cache^sk-learn^--revision^0123456789abcdef0123456789abcdef01234567",
        "x^http://host:8080/a@b^ssh://git@host/a^tcp://[::1]:80^me@host:a^image:1@sha256:abc^tcp://host:29500",
        "python^-c^print(sorted(tokens, key=len), token == 3)",
        "pytest^test_password.py::test_a^reset_password.py^me",
        "mysql^-p^db",
        "grep^password^notes.txt",
    };

    for (size_t index = 0; index < ARRAY_LENGTH(lines); index++) {
        AUTO_FREE char *joined = text_copy(lines[index]);

        for (char *boundary; (boundary = strchr(joined, '^'));)
            *boundary = ' ';
        check_examples(&(struct example){lines[index], joined}, 1);
    }
}

/* The sanitizers watch for a read past either end. */
TEST(every_part_of_a_line_can_be_read)
{
    static const char line[] = "curl^-u^-c^'a_key':\\\"b\\^--token \\\n-^http://a:b@c?sig=d; e=\"-----BEGIN^Bearer -";

    for (size_t start = 0; start < sizeof line; start++) {
        for (int length = 0; start + (size_t)length < sizeof line; length++) {
            AUTO_FREE char *part = text_format("%.*s", length, line + start);
            AUTO_FREE char *hidden = hide_arguments(part);

            assert_int_equal(!*hidden, !length);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_and_variables),   cmocka_unit_test(urls_headers_and_tokens),
        cmocka_unit_test(scripts_and_json),        cmocka_unit_test(a_line_that_was_joined_or_cut),
        cmocka_unit_test(ordinary_arguments_stay), cmocka_unit_test(every_part_of_a_line_can_be_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
